// Loaded by OpenCode 2's terminal, which alone can show a notice.
import { NOTICES } from "./notices.js"

export default {
  id: "tokenweir",
  setup: (context) => context.client.rpc(NOTICES).events.on("notice", (event) => context.ui.toast.show(event.data)),
}
