// OpenCode 2 runs plugins in a server and in the terminal. This is how the two talk.
const OBJECT = { type: "object" }

// The server tells the terminal what to show.
export const NOTICES = { id: "tokenweir", methods: {}, events: { notice: { schema: OBJECT } } }

// The terminal tells the server that it is there, and which session it shows.
export const PRESENCE = { id: "tokenweir-presence", methods: { showing: { input: OBJECT, output: OBJECT } }, events: {} }
