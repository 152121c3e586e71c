package policy

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/builtins"
)

// promptBuiltins return in a time that is about linear in their arguments.
var promptBuiltins = strings.Fields(`
	and assign eq equal gt gte lt lte neq or internal.member_2 internal.member_3 internal.template_string
	array.concat array.reverse array.slice concat contains count endswith indexof lower max min sort sprintf
	split startswith substring trim trim_left trim_prefix trim_right trim_space trim_suffix upper
	is_array is_boolean is_null is_number is_object is_set is_string type_name object.get object.keys
	writ.fingerprint writ.grant_contains writ.path_within`)

// otherBuiltins are the rest of what a policy may call. It is an allow-list, so a
// new version of OPA adds nothing unseen. Left out are whatever reads the clock,
// the network, files or randomness, parsers of whole languages, and those that
// can run for minutes without heeding a deadline.
var otherBuiltins = strings.Fields(`
	abs ceil div floor minus mul plus product rem round sum format_int to_number numbers.range numbers.range_step
	bits.and bits.negate bits.or bits.rsh bits.xor units.parse units.parse_bytes
	array.flatten intersection union walk graph.reachable
	object.filter object.remove object.subset object.union object.union_n
	json.filter json.is_valid json.marshal json.marshal_with_options json.patch json.remove json.unmarshal
	yaml.is_valid yaml.marshal yaml.unmarshal
	indexof_n replace strings.any_prefix_match strings.any_suffix_match strings.count strings.replace_n
	strings.reverse strings.split_n glob.match glob.quote_meta
	regex.find_all_string_submatch_n regex.find_n regex.is_valid regex.match regex.replace regex.split regex.template_match
	base64.decode base64.encode base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad
	hex.decode hex.encode uri.is_valid uri.parse
	urlquery.decode urlquery.decode_object urlquery.encode urlquery.encode_object
	crypto.hmac.equal crypto.hmac.md5 crypto.hmac.sha1 crypto.hmac.sha256 crypto.hmac.sha512
	crypto.md5 crypto.sha1 crypto.sha256 io.jwt.decode
	io.jwt.verify_eddsa io.jwt.verify_es256 io.jwt.verify_es384 io.jwt.verify_es512
	io.jwt.verify_hs256 io.jwt.verify_hs384 io.jwt.verify_hs512
	io.jwt.verify_ps256 io.jwt.verify_ps384 io.jwt.verify_ps512
	io.jwt.verify_rs256 io.jwt.verify_rs384 io.jwt.verify_rs512
	net.cidr_contains net.cidr_contains_matches net.cidr_intersects net.cidr_is_valid net.cidr_merge
	semver.compare semver.is_valid uuid.parse
	time.add_date time.clock time.date time.diff time.format time.weekday
	time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns
	print trace internal.print internal.test_case rego.metadata.chain rego.metadata.rule`)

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
		allowed := slices.Contains(promptBuiltins, b.Name) || slices.Contains(otherBuiltins, b.Name)
		return !allowed || hasFunction(functions, b.Name)
	})
	for _, f := range functions {
		c.Builtins = append(c.Builtins, f.Declaration())
	}
	return c
}
