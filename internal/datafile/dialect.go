package datafile

// A Dialect is the way to read YAML that suits one kind of file.
type Dialect struct {
	// asTyped keeps repeated keys, lone surrogates and numbers of any size, for the core to refuse.
	asTyped bool
	// refuseRounded refuses even a number in JSON's syntax if a float64 would round it.
	refuseRounded bool
	// config expands ${NAME}, and keeps values, which may be secrets, out of errors.
	config bool
	// oneDocument refuses even an empty second document.
	oneDocument bool

	// Aliases may make a file growth times longer, plus allowance bytes.
	growth, allowance int
	tooLarge          string
	maxDepth          int
	// locatedDepth is how deep the values go that [Conversion.Position] can place.
	locatedDepth int
}

// An archive's YAML is parsed before its hash can be checked. The parser needs about
// a hundred times its input in memory, and OPA compares each key of a mapping with every other.
const (
	maxYAML     = 2 << 20
	maxYAMLKeys = 5000
)

var (
	bundleData = Dialect{
		oneDocument: true, maxDepth: MaxDepth, locatedDepth: MaxDepth,
		allowance: maxYAML, tooLarge: "YAML data is limited to 2 MiB, with aliases expanded; use data.json",
	}
	// Scenario keeps values as they were typed. It keeps no positions inside commands and expected values.
	Scenario = Dialect{
		asTyped: true, maxDepth: 10_000, locatedDepth: 5,
		growth: 32, allowance: 16 << 20, tooLarge: "aliases make the scenario too large; they may expand it 32 times, plus 16 MiB",
	}
	// Config reads as [Parse] does, and ${NAME} stands for that environment variable, which must be set.
	Config = Dialect{
		config: true, maxDepth: MaxDepth,
		growth: 32, allowance: 16 << 20, tooLarge: "aliases make the config too large; they may expand it 32 times, plus 16 MiB",
	}
)
