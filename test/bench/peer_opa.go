package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/writ/writ/engine/policy"
)

// An opaCall is a request and its input. OPA has no CEL, and evaluates exactly the
// Rego that Writ does, so the cap is left to Go and costs it next to nothing.
type opaCall[T any] struct {
	request
	input T
}

func (r *request) passesChecks() bool {
	return r.capability != "refund" || r.amount <= refundCap
}

func prepareOPA(resources int, storeOptions ...inmem.Opt) (prepared rego.PreparedEvalQuery, err error) {
	source, err := bundleSource(resources, oneRule)
	if err != nil {
		return prepared, err
	}
	var permissions any
	if err := util.UnmarshalJSON(source[permissionsFile].Data, &permissions); err != nil {
		return prepared, err
	}
	data := map[string]any{"writ": map[string]any{"permissions": permissions}}
	options := []func(*rego.Rego){rego.Query("data.writ.decision"), rego.Store(inmem.NewFromObjectWithOpts(data, storeOptions...))}
	for name, file := range source {
		if strings.HasSuffix(name, ".rego") {
			options = append(options, rego.Module(name, string(file.Data)))
		}
	}
	return rego.New(options...).PrepareForEval(context.Background())
}

// decodedCall has the policy's input as decoded JSON.
func decodedCall(r request) (call opaCall[any], err error) {
	query, err := queryOf(r)
	if err != nil {
		return call, err
	}
	text, err := policy.Input(query)
	if err == nil {
		call.request, err = r, util.UnmarshalJSON(text, &call.input)
	}
	return call, err
}

// parsedCall has the input in OPA's own form.
func parsedCall(r request) (opaCall[ast.Value], error) {
	decoded, err := decodedCall(r)
	if err != nil {
		return opaCall[ast.Value]{}, err
	}
	input, err := ast.InterfaceToValue(decoded.input)
	return opaCall[ast.Value]{r, input}, err
}

// opaDocumented is a query that is prepared once, and evaluated with rego.EvalInput.
func opaDocumented(resources int) (peer, error) {
	prepared, err := prepareOPA(resources)
	return prebuilt("OPA, as documented", decodedCall, func(ctx context.Context, call *opaCall[any]) (outcome, error) {
		return call.outcome(prepared.Eval(ctx, rego.EvalInput(call.input)))
	}), err
}

// opaTuned converts the data and the input beforehand, and keeps no metrics.
func opaTuned(resources int) (peer, error) {
	prepared, err := prepareOPA(resources, inmem.OptReturnASTValuesOnRead(true))
	return prebuilt("OPA, tuned", parsedCall, func(ctx context.Context, call *opaCall[ast.Value]) (outcome, error) {
		return call.outcome(prepared.Eval(ctx, rego.EvalParsedInput(call.input), rego.EvalMetrics(metrics.NoOp())))
	}), err
}

func (c *opaCall[T]) outcome(results rego.ResultSet, err error) (outcome, error) {
	if err != nil {
		return denied, err
	}
	if len(results) != 1 {
		return denied, fmt.Errorf("there are %d results", len(results))
	}
	decision, _ := results[0].Expressions[0].Value.(map[string]any)
	switch approvals, _ := decision["approvals"].([]any); {
	case decision["policy"] != "ALLOW" || !c.passesChecks():
		return denied, nil
	case len(approvals) > 0:
		return needsApproval, nil
	}
	return allowed, nil
}
