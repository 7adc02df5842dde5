// tokenweir's plugin. OpenCode 1 calls `server` and OpenCode 2 calls `setup`; both drive one `Link`.
import { server } from "./version1.js"
import { setup } from "./version2.js"

export default { id: "tokenweir", server, setup }
