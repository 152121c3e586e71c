package mutation

var memoTargets = []target{
	{"engine/policy/memokey.go", []mutant{
		{"digest of a long key", `sha256.Sum256(«key → key[:maxKeyBytes]»)`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"text", `appendText(key, «value.String()»)`, "TestTheMemoAgreesWithPlainEvaluation"},
		{"list", `«value.Index(i).String()»`, "TestTheMemoAgreesWithPlainEvaluation"},
		{"quantity", `«quantityIn(value)».AppendText`, "TestTheMemoAgreesWithPlainEvaluation"},
		{"integer", `«value.Int()»`, "TestTheMemoAgreesWithPlainEvaluation"},
		{"flag", `«value.Bool()»`, "TestTheMemoAgreesWithPlainEvaluation"},
		{"attributes", `«labelsIn(value)»`, "TestTheMemoAgreesWithPlainEvaluation"},
		{"payload", `«value.Interface()»`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"absent field", `«append(key, '-') → key»`, "TestTheMemoTellsWhichFieldIsAbsent"},
		{"length of text", `«appendCount(key, len(text)) → key»`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"member name", `appendText(key, «name»)`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"length of array", `'['), «len(value)»)`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"size of object", `'{'), «len(value)»)`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"number", `'i'), «value»)`, "TestTheMemoTellsSimilarPayloadsApart"},
		{"fraction", `math.Float64bits(«value»)`, "TestTheMemoTellsSimilarPayloadsApart"},
	}},
	{"engine/policy/authorize.go", []mutant{
		{"unrepeatable answers", "«!plan.repeats» {\n\t\treturn p.evaluate", "TestAHostBuiltinIsAskedEveryTimeAndBelongsToOnePolicy"},
		{"quick answer after expiry", `|| «p.expiredAt(query.Now)»`, "TestAnExpiredPolicyIsNeverQuick"},
		{"quick answer for a wrapper", `«asked != p»`, "TestGuarantee1AnAuthorizerThatEmbedsAPolicyIsAlwaysAsked"},
		{"errors", "if «err == nil → true» {\n\t\tp.memo.put(key, «v → map[bool]*verdict{true: v, false: {}}[err == nil]»)", "TestAnInterruptedEvaluationIsNotRemembered"},
	}},
}
