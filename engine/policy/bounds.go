package policy

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/finite"
)

// A call of a built-in cannot be stopped, so these keep each one brief whatever a caller sends.
const (
	maxResultBytes    = 8 << 20
	maxResultMembers  = 1 << 17
	maxByteSteps      = 1 << 26 // comparisons of two bytes
	maxValueSteps     = 1 << 21 // comparisons of two values
	maxDigits         = 400     // of a number written out in full
	maxParts          = 1 << 20
	maxTokenBytes     = 32 << 10 // of a JWT, and of its keys
	maxSignatureBytes = 1400     // RSA with 8192 bits, in base64

	errTooLarge argumentError = "an argument is too large for it, or its result would be; limit the field in the capability's schema"
)

// bounds report whether a call is small enough, for the built-ins whose work is not linear in their arguments.
var bounds = map[string]func(args []*ast.Term) bool{
	"json.marshal": allFitResult, "urlquery.encode_object": allFitResult, "internal.template_string": allFitResult,
	"sprintf": sprintfFits,
	"concat": func(args []*ast.Term) bool {
		return writtenSize(args[1])+len(textOf(args[0]))*size(args[1]) <= maxResultBytes
	},
	"replace": func(args []*ast.Term) bool {
		return len(textOf(args[0]))+strings.Count(textOf(args[0]), textOf(args[1]))*len(textOf(args[2])) <= maxResultBytes
	},
	"strings.replace_n": replaceAllFits,
	"indexof":           searchFits(true), "indexof_n": searchFits(false),
	"split": splitFits, "strings.split_n": splitFits,
	"trim": trimFits, "trim_left": trimFits, "trim_right": trimFits,

	"numbers.range": rangeFits, "numbers.range_step": rangeFits,
	"to_number": quantityFits, "units.parse": quantityFits, "units.parse_bytes": quantityFits,
	"product": productFits, "json.unmarshal": noLongNumber,

	"array.flatten": allFitResult, "sort": allFitResult, "object.union_n": allFitResult,
	"object.subset": func(args []*ast.Term) bool { return subsetSteps(args[0], args[1]) <= maxValueSteps },
	"object.filter": keysFit, "object.remove": keysFit,
	"json.filter": pathsFit, "json.remove": pathsFit,

	"io.jwt.decode":       func(args []*ast.Term) bool { return len(textOf(args[0])) <= maxTokenBytes },
	"io.jwt.verify_eddsa": keySetFits, "io.jwt.verify_es256": keySetFits, "io.jwt.verify_es384": keySetFits, "io.jwt.verify_es512": keySetFits,
	"io.jwt.verify_ps256": keySetFits, "io.jwt.verify_ps384": keySetFits, "io.jwt.verify_ps512": keySetFits,
	"io.jwt.verify_rs256": keySetFits, "io.jwt.verify_rs384": keySetFits, "io.jwt.verify_rs512": keySetFits,
}

// parsers turn text into numbers and nested values. Their results are bounded, since arithmetic and walk are
// not.
var parsers = []string{"json.unmarshal", "io.jwt.decode"}

// isBounded reports whether a value has no very long number and is not nested too deep.
func isBounded(value ast.Value, depth int) bool {
	if number, ok := value.(ast.Number); ok {
		return digits(string(number)) <= maxDigits
	}
	return depth <= finite.MaxDepth && !anyMember(value, func(member *ast.Term) bool { return !isBounded(member.Value, depth+1) })
}

// anyMember asks about the elements of an array or a set, or the keys and values of an object.
func anyMember(value ast.Value, test func(*ast.Term) bool) bool {
	switch value := value.(type) {
	case *ast.Array:
		return value.Until(test)
	case ast.Set:
		return value.Until(test)
	case ast.Object:
		return value.Until(func(key, member *ast.Term) bool { return test(key) || test(member) })
	}
	return false
}

// size is the number of members of a collection, and 1 for another value.
func size(term *ast.Term) int {
	if collection, ok := term.Value.(interface{ Len() int }); ok {
		return collection.Len()
	}
	return 1
}

// valueOverhead is what any value takes when written out, beside its text.
const valueOverhead = 8

// writtenSize returns about how many bytes a value takes when written out, which is
// far more than it holds if it repeats a part. It stops once over maxResultBytes.
func writtenSize(term *ast.Term) (bytes int) {
	var add func(*ast.Term) bool
	add = func(term *ast.Term) bool {
		bytes += valueOverhead + len(textOf(term))
		return bytes > maxResultBytes || anyMember(term.Value, add)
	}
	add(term)
	return bytes
}

func allFitResult(args []*ast.Term) bool {
	return !slices.ContainsFunc(args, func(arg *ast.Term) bool { return writtenSize(arg) > maxResultBytes })
}

func sprintfFits(args []*ast.Term) bool {
	const widest = 1e6 // fmt refuses more
	format, values := textOf(args[0]), writtenSize(args[1])
	bytes := len(format) + values
	for rest := format; bytes <= maxResultBytes; {
		_, after, found := strings.Cut(rest, "%")
		if !found {
			return true
		}
		rest = strings.TrimLeft(after, "+-# .*[]0123456789")
		flags := after[:len(after)-len(rest)]
		bytes += widest * strings.Count(flags, "*")
		if strings.Contains(flags, "[") { // It goes through the values again.
			bytes += values
		}
		for number := range strings.FieldsFuncSeq(flags, func(r rune) bool { return r < '0' || r > '9' }) {
			width, _ := strconv.Atoi(number)
			bytes += min(width, maxResultBytes)
		}
	}
	return false
}

func replaceAllFits(args []*ast.Term) bool {
	pairs, ok := args[0].Value.(ast.Object)
	length := len(textOf(args[1]))
	return !ok || !pairs.Until(func(from, to *ast.Term) bool {
		most := length/max(len(textOf(from)), 1) + 1
		return length*len(textOf(from)) > maxByteSteps ||
			most*len(textOf(to)) > maxResultBytes && strings.Contains(textOf(args[1]), textOf(from))
	})
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func searchFits(linearInASCII bool) func(args []*ast.Term) bool {
	return func(args []*ast.Term) bool {
		text, sought := textOf(args[0]), textOf(args[1])
		return len(text)*len(sought) <= maxByteSteps || linearInASCII && isASCII(text) && isASCII(sought)
	}
}

func splitFits(args []*ast.Term) bool {
	return strings.Count(textOf(args[0]), textOf(args[1])) <= maxParts
}

func trimFits(args []*ast.Term) bool {
	return len(textOf(args[0]))*len(textOf(args[1])) <= maxByteSteps || isASCII(textOf(args[1]))
}

func rangeFits(args []*ast.Term) bool {
	numbers := [3]float64{2: 1}
	for i, arg := range args {
		if number, ok := arg.Value.(ast.Number); ok {
			// Beyond this a float64 cannot tell how far apart the ends are.
			if numbers[i], ok = number.Float64(); !ok || math.Abs(numbers[i]) > 1<<63 {
				return false
			}
		}
	}
	return math.Abs(numbers[0]-numbers[1]) <= maxResultMembers*max(numbers[2], 1)
}

var exponent = regexp.MustCompile(`[eEpP][-+]?([0-9_]+)`)

// digits returns about how many digits a number has when written without an exponent.
func digits(number string) int {
	count := len(number)
	if count <= maxDigits && strings.ContainsAny(number, "eEpP") {
		for _, match := range exponent.FindAllStringSubmatch(number, -1) {
			power, _ := strconv.Atoi(strings.ReplaceAll(match[1], "_", ""))
			count += min(power, maxDigits)
		}
	}
	return count
}

func quantityFits(args []*ast.Term) bool {
	return digits(strings.ReplaceAll(textOf(args[0]), `"`, "")) <= maxDigits
}

// noLongNumber looks before OPA does, which takes quadratic time over the digits before an exponent.
func noLongNumber(args []*ast.Term) bool {
	run := 0
	for _, r := range textOf(args[0]) {
		switch {
		case r >= '0' && r <= '9' || r == '.':
			run++
		case run > 10*maxDigits && (r == 'e' || r == 'E'):
			return false
		default:
			run = 0
		}
	}
	return true
}

func productFits(args []*ast.Term) bool {
	count := 0
	return !anyMember(args[0].Value, func(factor *ast.Term) bool {
		number, _ := factor.Value.(ast.Number)
		count += digits(string(number))
		return count > 10*maxDigits
	})
}

// subsetSteps counts the steps of looking for one array within another, at any depth.
func subsetSteps(whole, part *ast.Term) (steps int) {
	switch members := part.Value.(type) {
	case *ast.Array:
		steps = size(whole) * writtenSize(part) / valueOverhead
	case ast.Object:
		members.Foreach(func(key, member *ast.Term) {
			if inside := whole.Get(key); inside != nil {
				steps += subsetSteps(inside, member)
			}
		})
	}
	return steps
}

// keysFit limits the keys that are not strings, since a caller can make OPA's hashes of those collide: every
// fraction between 0 and 1 has the same one.
func keysFit(args []*ast.Term) bool {
	count := 0
	keys, isArray := args[1].Value.(*ast.Array)
	return !isArray || !keys.Until(func(key *ast.Term) bool {
		if _, isText := key.Value.(ast.String); !isText {
			count++
		}
		return count*count > maxValueSteps
	})
}

func pathsFit(args []*ast.Term) bool {
	return keysFit(args) && !anyMember(args[1].Value, func(path *ast.Term) bool {
		return size(path)+strings.Count(textOf(path), "/") > finite.MaxDepth
	})
}

func keySetFits(args []*ast.Term) bool {
	token := textOf(args[0])
	return max(len(token), len(textOf(args[1]))) <= maxTokenBytes && len(token)-strings.LastIndex(token, ".") <= maxSignatureBytes
}
