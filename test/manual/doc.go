// Package manual does what the README and the pages under docs/ tell a reader to do,
// and checks their links and the code that they quote.
//
// A page is followed from top to bottom. A fence that comes after "Write `PATH`:" is
// saved there, and one after "Add to `PATH`:" is merged into that JSON object. In a console
// fence, each line that starts with "$ " is typed, and must print what follows it, where … is any text.
// A command may end in "  # exits N", or in "  # in a terminal of its own" for a server.
package manual
