package checks

import (
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/writ/writ/engine/finite"
)

// CEL can be stopped only between the turns of a loop, and does not count its memory.
// These limits keep each of its calls short, and all that they make small.
const (
	maxText      = 4 * finite.MaxInputBytes
	maxAllocated = 64 * finite.MaxInputBytes

	valueBytes = 32
	mapBytes   = 128

	// How many characters a search may compare at worst, one at a time or in bulk.
	maxSlowSearch = 200e6
	maxFastSearch = 4e9

	errTooLarge safeError = "the values are too large to check; send less"
)

// sizeChecks report whether a call is small enough, for the functions whose work can be the product of their
// arguments' sizes.
var sizeChecks = map[string]func(args []ref.Val) bool{
	"indexOf":     searchUpTo(maxSlowSearch),
	"lastIndexOf": searchUpTo(maxSlowSearch),
	"contains":    searchUpTo(maxFastSearch),
	"split":       searchUpTo(maxFastSearch),
	"replace": func(args []ref.Val) bool {
		text, _ := args[0].(types.String)
		old, _ := args[1].(types.String)
		return searchUpTo(maxFastSearch)(args) && int64(strings.Count(string(text), string(old)))*length(args[2]) <= maxText
	},
	"join": func(args []ref.Val) bool {
		separator := length(args[len(args)-1]) // 0 if there is only the list
		room := maxText + elements(args[0])*(valueBytes-separator)
		return estimateBytes(args[0], room) <= room
	},
	// A number can be written out at ten times its weight.
	"format": func(args []ref.Val) bool { return estimateBytes(args[1], maxText/2) <= maxText/2 },
}

// copiers are the other functions that make a string as long as their argument.
var copiers = []string{"bytes", "string", "lowerAscii", "upperAscii", "reverse", "substring", "strings.quote"}

func searchUpTo(limit int64) func(args []ref.Val) bool {
	return func(args []ref.Val) bool {
		text, sought := length(args[0]), length(args[1])
		return (text-sought+1)*sought <= limit
	}
}

func length(value ref.Val) int64 {
	switch value := value.(type) {
	case types.String:
		return int64(len(value))
	case types.Bytes:
		return int64(len(value))
	}
	return 0
}

func elements(value ref.Val) int64 {
	if list, ok := value.(traits.Lister); ok {
		return int64(list.Size().(types.Int))
	}
	return 0
}

// bytesAllocated returns the bytes that a function allocated for its result. Adding lists copies nothing.
func bytesAllocated(function string, result ref.Val) int64 {
	if function == "split" {
		return elements(result) * valueBytes
	}
	return length(result)
}

// estimateBytes returns about how many bytes a copy of value would take. It stops counting above limit.
func estimateBytes(value ref.Val, limit int64) int64 {
	weight := valueBytes + length(value)
	container, ok := value.(traits.Iterable)
	if !ok {
		return weight
	}
	members, isMap := value.(traits.Mapper)
	if isMap {
		weight += mapBytes
	}
	for each := container.Iterator(); weight <= limit && each.HasNext() == types.True; {
		element := each.Next()
		weight += estimateBytes(element, limit-weight)
		if isMap {
			weight += estimateBytes(members.Get(element), limit-weight)
		}
	}
	return weight
}

// allocate counts bytes against the call's allowance, and reports whether its checks may go on.
func (e *evaluation) allocate(bytes int64) bool {
	e.allocated += bytes
	return e.allocated <= maxAllocated && e.ctx.Err() == nil
}
