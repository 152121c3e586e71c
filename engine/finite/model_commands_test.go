package finite_test

import (
	"maps"
	"slices"
)

var moves = map[any]string{
	"READY":     "RUNNING WAITING COMPLETED PAUSED CANCELED FAILED",
	"RUNNING":   "READY WAITING PAUSED CANCELING COMPLETED FAILED",
	"WAITING":   "READY PAUSED CANCELING FAILED",
	"PAUSED":    "READY CANCELING FAILED",
	"CANCELING": "CANCELED FAILED",
}

var modelCommands = map[string]func(m *model, c obj, now string){
	"startRun": func(m *model, c obj, now string) {
		id := m.runs.fresh(c["runId"])
		need(m.missionState == "OPEN" && less(now, m.contract["deadline"]), "EXECUTION_BLOCKED")
		m.runs[id] = obj{
			"id": id, "state": "READY", "segmentId": id + ":segment:0", "segments": set(id + ":segment:0"),
			"epoch": "0", "planId": "initial", "planIds": set("initial"),
		}
	},
	"continueRun": func(m *model, c obj, _ string) {
		run := m.runs.find(c["runId"])
		need(!ended(run) && m.missionState != "CLOSED", "EXECUTION_BLOCKED")
		need(!has(run["segments"], c["segmentId"]), "DUPLICATE_ID")
		run["segmentId"], run["segments"] = c["segmentId"], appended(run["segments"], c["segmentId"])
		run["epoch"] = plus(run["epoch"], 1)
	},
	"activatePlan": func(m *model, c obj, _ string) {
		run := m.runs.find(c["runId"])
		need(!ended(run) && m.missionState == "OPEN", "EXECUTION_BLOCKED")
		need(run["planId"] == c["expectedPlan"], "REVISION_CONFLICT")
		need(!has(run["planIds"], c["planId"]), "DUPLICATE_ID")
		run["planId"], run["planIds"] = c["planId"], appended(run["planIds"], c["planId"])
	},
	"missionState": func(m *model, c obj, _ string) {
		need(m.missionState != "CLOSED", "EXECUTION_BLOCKED")
		if c["state"] == "CLOSED" {
			_, reserved := m.drawn(nil)
			need(!m.runs.some(func(run obj) bool { return !ended(run) }) && reserved == "0" &&
				!m.operations.some(func(o obj) bool { return o["effect"] == "UNKNOWN" }), "UNSETTLED_WORK")
		}
		m.missionState = c["state"].(string)
	},
	"grant": func(m *model, c obj, _ string) {
		g := c["grant"].(obj)
		id := m.grants.fresh(g["id"])
		need(g["profile"] == "finite-v1" && less(g["notBefore"], g["expiresAt"]), "AUTHORITY_INDETERMINATE")
		need(subset(g["actions"], m.contract["actions"]) && subset(g["resources"], m.contract["resources"]) &&
			atMost(g["limit"], m.contract["budget"]) && atMost(g["expiresAt"], m.contract["deadline"]), "AUTHORITY_DENIED")
		if g["parentId"] != nil {
			need(containment(m.grants.find(g["parentId"]), g) == "CONTAINED", "AUTHORITY_DENIED")
		}
		for _, ancestor := range m.chain(g["parentId"]) {
			need(ancestor["revoked"] == false, "AUTHORITY_DENIED")
		}
		m.grants[id] = with(g, "revoked", false)
	},
	"revokeGrant": func(m *model, c obj, _ string) { m.grants.find(c["grantId"])["revoked"] = true },
	"approve": func(m *model, c obj, _ string) {
		approval := c["approval"].(obj)
		id := m.approvals.fresh(approval["id"])
		m.runs.find(approval["runId"])
		m.approvals[id] = with(approval, "withdrawn", false, "operations", set())
	},
	"withdrawApproval": func(m *model, c obj, _ string) { m.approvals.find(c["approvalId"])["withdrawn"] = true },
	"admit": func(m *model, c obj, now string) {
		id := m.operations.fresh(c["operationId"])
		operation := obj{
			"id": id, "runId": c["runId"], "grantId": c["grantId"], "subject": c["subject"], "approvalId": c["approvalId"],
			"action": c["action"], "fingerprint": fingerprint(c["action"]), "attemptIds": set(),
		}
		m.checkAuthority(operation, c, now)
		var approval obj
		if c["approvalId"] != nil {
			approval = m.approvals.find(c["approvalId"])
			need(less(len(approval["operations"].([]string)), approval["uses"]), "APPROVAL_CONSUMED")
		}
		m.reserve(operation, c)
		m.operations[id] = operation
		if approval != nil {
			approval["operations"] = appended(approval["operations"], id)
		}
	},
	"retry": func(m *model, c obj, now string) {
		operation := m.operations.find(c["operationId"])
		need(operation["effect"] == "CONFIRMED_NOT_APPLIED", "UNSAFE_RETRY")
		need(less(len(operation["attemptIds"].([]string)), m.contract["maxAttempts"]), "RETRY_LIMIT")
		m.checkAuthority(operation, c, now)
		m.reserve(operation, c)
	},
	"dispatch": func(m *model, c obj, now string) {
		attempt := m.attempts.find(c["attemptId"])
		operation := m.operations.find(attempt["operationId"])
		run := m.runs.find(operation["runId"])
		need(attempt["status"] == "PREPARED", "ATTEMPT_STATE")
		need(attempt["epoch"] == run["epoch"], "STALE_OWNER")
		m.checkAuthority(operation, c, now)
		attempt["status"], attempt["effect"], operation["effect"], run["state"] = "DISPATCHED", "UNKNOWN", "UNKNOWN", "RUNNING"
	},
	"settle": func(m *model, c obj, _ string) {
		attempt := m.attempts.find(c["attemptId"])
		if !isOpen(attempt) {
			need(attempt["effect"] == c["effect"] && attempt["actualCost"] == c["actualCost"], "RESULT_CONFLICT")
			return
		}
		need(attempt["status"] != "PREPARED" || c["effect"] == "CONFIRMED_NOT_APPLIED", "ATTEMPT_STATE")
		if c["effect"] == "UNKNOWN" {
			attempt["status"] = "UNKNOWN"
			return
		}
		need(atMost(c["actualCost"], attempt["amount"]), "EXPOSURE_EXCEEDED")
		attempt["status"], attempt["effect"], attempt["actualCost"] = "FAILED", c["effect"], c["actualCost"]
		if c["effect"] == "CONFIRMED_APPLIED" {
			attempt["status"] = "SUCCEEDED"
		}
		m.operations.find(attempt["operationId"])["effect"] = c["effect"]
	},
	"wait": func(m *model, c obj, now string) {
		need(!ended(m.runs.find(c["runId"])), "EXECUTION_BLOCKED")
		id := m.waits.fresh(c["waitId"])
		need(less(now, c["deadline"]) && atMost(c["deadline"], m.contract["deadline"]), "DEADLINE")
		m.waits[id] = with(c, "type", absent{}, "context", absent{}, "status", "PENDING")
	},
	"resume": func(m *model, c obj, now string) {
		w := m.waits.find(c["waitId"])
		need(w["status"] == "SATISFIED" || !ended(m.runs.find(w["runId"])), "EXECUTION_BLOCKED")
		need(w["correlation"] == c["correlation"], "CORRELATION_MISMATCH")
		need(w["status"] == "SATISFIED" || w["status"] == "PENDING" && less(now, w["deadline"]), "WAIT_EXPIRED")
		w["status"] = "SATISFIED"
	},
	"join": func(m *model, c obj, _ string) {
		run := m.runs.find(c["runId"])
		need(run["state"] == "WAITING", "EXECUTION_BLOCKED")
		need(len(c["waitIds"].([]string)) > 0, "INVALID_JOIN")
		joined := table{}
		for _, id := range c["waitIds"].([]string) {
			joined[id] = m.waits.find(id)
		}
		need(!joined.some(func(w obj) bool { return w["runId"] != c["runId"] }), "INVALID_JOIN")
		need(joined.some(func(w obj) bool { return w["status"] == "SATISFIED" }), "JOIN_PENDING")
		need(c["mode"] == "ANY" || !joined.some(func(w obj) bool { return w["status"] != "SATISFIED" }), "JOIN_PENDING")
		for _, w := range joined {
			if w["status"] == "PENDING" {
				w["status"] = "CANCELED"
			}
		}
		run["state"] = "READY"
	},
	"transition": func(m *model, c obj, _ string) {
		run := m.runs.find(c["runId"])
		need(oneOf(c["to"], moves[run["state"]]), "INVALID_TRANSITION")
		busy := m.attempts.some(func(a obj) bool { return isOpen(a) && m.operations.find(a["operationId"])["runId"] == c["runId"] })
		waiting := m.waits.some(func(w obj) bool { return w["status"] == "PENDING" && w["runId"] == c["runId"] })
		need(c["to"] != "COMPLETED" || !busy && !waiting, "UNSETTLED_WORK")
		need(c["to"] != "WAITING" || !busy && waiting, "INVALID_WAIT")
		run["state"] = c["to"]
	},
	"verify": func(m *model, c obj, _ string) {
		runID := m.runs.find(c["runId"])["id"].(string)
		results := c["results"].(obj)
		keys, findings := slices.Collect(maps.Keys(results)), slices.Collect(maps.Values(results))
		need(subset(keys, m.contract["criteria"]) && subset(m.contract["criteria"], keys), "CRITERIA_MISMATCH")
		revision := [2]string{runID, c["revision"].(string)}
		need(!slices.Contains(m.revisions, revision), "DUPLICATE_ID")
		m.revisions = append(m.revisions, revision)
		verification := "PASSED"
		if slices.Contains(findings, "FAIL") {
			verification = "FAILED"
		} else if slices.Contains(findings, "INCONCLUSIVE") || len(c["evidence"].([]string)) == 0 {
			verification = "INCONCLUSIVE"
		}
		m.assessments[runID] = with(c, "type", absent{}, "context", absent{}, "verification", verification, "acceptance", "NOT_REQUESTED")
	},
	"accept": func(m *model, c obj, _ string) {
		assessment := m.assessments.find(c["runId"])
		need(assessment["revision"] == c["verificationRevision"], "REVISION_CONFLICT")
		need(c["decision"] != "ACCEPTED" || assessment["verification"] == "PASSED", "VERIFICATION_NOT_PASSED")
		assessment["acceptance"], assessment["acceptanceRecord"] = c["decision"], c
	},
	"invalidate": func(m *model, c obj, _ string) {
		assessment := m.assessments.find(c["runId"])
		assessment["verification"], assessment["invalidationReason"] = "INVALIDATED", c["reason"]
		if assessment["acceptance"] == "ACCEPTED" {
			assessment["acceptance"] = "INVALIDATED"
		}
	},
}
