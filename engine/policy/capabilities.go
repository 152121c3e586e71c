package policy

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/builtins"
)

// These three lists are what a policy may call, so a new version of OPA adds nothing
// unseen. Left out are whatever reads the clock, the network, files or randomness,
// parsers of whole languages, and those whose time or memory nothing simple bounds.
var (
	// plainBuiltins are about linear in their arguments, and make no new text.
	plainBuiltins = strings.Fields(`
		and assign eq equal gt gte lt lte neq or internal.member_2 internal.member_3
		abs ceil div floor minus mul plus rem round sum bits.and bits.negate bits.or bits.rsh bits.xor
		array.concat array.reverse array.slice count max min intersection union walk object.get object.keys object.union
		is_array is_boolean is_null is_number is_object is_set is_string
		print trace internal.print internal.test_case rego.metadata.chain rego.metadata.rule`)

	// guardedWithoutText need a guard but make no new text, so the search for miscased keys ignores them.
	guardedWithoutText = strings.Fields(`
		product to_number numbers.range numbers.range_step units.parse units.parse_bytes array.flatten sort graph.reachable
		object.filter object.remove object.subset object.union_n json.filter json.remove`)

	// guardedBuiltins are all those whose calls go through a guard.
	guardedBuiltins = append(strings.Fields(`
		concat contains endswith format_int indexof indexof_n internal.template_string lower replace split sprintf startswith substring
		trim trim_left trim_prefix trim_right trim_space trim_suffix type_name upper
		strings.any_prefix_match strings.any_suffix_match strings.count strings.replace_n strings.reverse strings.split_n
		glob.match glob.quote_meta regex.find_all_string_submatch_n regex.find_n regex.is_valid regex.match regex.replace regex.split
		json.is_valid json.marshal json.unmarshal
		base64.decode base64.encode base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad
		hex.decode hex.encode uri.is_valid uri.parse
		urlquery.decode urlquery.decode_object urlquery.encode urlquery.encode_object
		crypto.hmac.equal crypto.hmac.md5 crypto.hmac.sha1 crypto.hmac.sha256 crypto.hmac.sha512
		crypto.md5 crypto.sha1 crypto.sha256 io.jwt.decode
		io.jwt.verify_eddsa io.jwt.verify_es256 io.jwt.verify_es384 io.jwt.verify_es512
		io.jwt.verify_hs256 io.jwt.verify_hs384 io.jwt.verify_hs512
		io.jwt.verify_ps256 io.jwt.verify_ps384 io.jwt.verify_ps512
		io.jwt.verify_rs256 io.jwt.verify_rs384 io.jwt.verify_rs512
		net.cidr_contains net.cidr_intersects net.cidr_is_valid
		semver.compare semver.is_valid uuid.parse
		time.add_date time.clock time.date time.diff time.format time.weekday
		time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns`), guardedWithoutText...)
)

// Capabilities returns an OPA capabilities file that lists exactly what a policy
// may call, Writ's functions and the given ones included. With it, stock
// `opa check --capabilities` and `opa build --capabilities` agree with [Load].
func Capabilities(host ...builtins.Function) []byte {
	// These types hold nothing that JSON cannot encode.
	text, _ := json.MarshalIndent(capabilities(append(builtins.All(), host...)), "", "  ")
	return append(text, '\n')
}

func capabilities(functions []builtins.Function) *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.WasmABIVersions, c.AllowNet = nil, []string{}
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool {
		allowed := slices.Contains(plainBuiltins, b.Name) || slices.Contains(guardedBuiltins, b.Name)
		return !allowed || hasFunction(functions, b.Name)
	})
	for _, f := range functions {
		c.Builtins = append(c.Builtins, f.Declaration())
	}
	return c
}
