// OpenCode 2 runs plugins in a server and in the terminal. This is how the first tells the second what to show.
export const NOTICES = { id: "tokenweir", methods: {}, events: { notice: { schema: { type: "object" } } } }
