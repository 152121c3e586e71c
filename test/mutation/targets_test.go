package mutation

// A target is a package and those of its functions that uphold a guarantee.
type target struct {
	folder string
	// testedIn are the packages, separated by spaces, of which one must have a test that notices.
	testedIn string
	// functions are separated by white space. A method is written Type.name.
	functions string
}

var targets = []target{
	{"engine/finite", "engine/finite", `
		reducer.checkAuthority reducer.checkExecutable reducer.checkVerdict reducer.checkGrants reducer.checkApproval reducer.reserve
		Admit.reduce Retry.reduce Dispatch.reduce Settle.reduce IssueGrant.reduce Grant.widenedBy Grant.exceeds`},
	{"engine/finite", "engine", `AmendMission.reduce`},
	{"engine", "engine", `
		turn.begin turn.repeated turn.refuseRepeat turn.fillDefaults
		turn.finish turn.authorizeReport turn.mayStillRun turn.attemptFor
		turn.checkPrincipal turn.authorize turn.apply turn.accept turn.answer checkTerms admitInput
		Engine.begin Engine.awaitAnswers Engine.Do Adapter.run Engine.Recover Engine.Reconcile`},
	{"engine/internal/state", "engine engine/policy", `
		View.checkAdmit View.NeedsApproval View.checkRetry View.checkDispatch View.checkOperation View.checkAction
		View.CheckNotRejected View.checkNoOverrun View.reduceCovered approval.checkCovers View.ChooseApproval
		View.checkSettle View.checkOwnReport View.enactSettlement View.enactRefusedSettle View.setExcess
		View.inForce View.Covering View.ChooseGrant View.checkMayJoinRun
		CheckAnswerable View.OutcomeOf approvalFor View.Ask View.overdue View.checkHead`},
	{"engine", "engine engine/audit", `turn.remember turn.seekApproval turn.retract`},
	{"engine/internal/state", "engine engine/policy engine/audit engine/internal/restore", `
		count.room View.checkLimits View.enactCharges charged.counted View.recount count.correct count.counts View.addToCount
		View.checkStillCounted View.moveCharges memoryMeta.isLive renew
		View.liveFact View.setsFacts View.enactFacts View.SetMemory
		View.checkStands View.StandingFor View.checkCovered standingUses CheckStandingTerms View.CheckRetractable View.enactRetraction`},
	{"engine/internal/state", "engine/policy engine/audit", `View.ReplaceMemory`},
	{"engine/checks", "engine/checks engine/policy", `limit.chargeOf capability.checkLimits setter.factOf capability.addBeginFacts`},
	{"engine/internal/model", "engine", `Approval.Usable Decision.Permits Principal.MayEnter`},
	{"engine/internal/judge", "engine", `Judge.Ask Judge.consultInGoroutine normalize`},
	{"internal/chain", "engine", `Check`},

	{"engine/approvers", "engine/approvers", `Approvers.Check Accept`},
	{"engine/approvers/oidc", "engine/approvers/oidc", `publication.verifies Config.readToken Config.checkBearer Config.checkSignIn claims.checkPeriod Config.whyNoPerson claims.isDelegated Token.Reviewer`},
	{"engine/server/identity", "engine/server/identity", `issuer.kind Caller.reviewer`},

	{"engine/audit", "engine/audit", `
		verification.readCheckpoint verification.checkSigned signedHeads.check verification.checkNoneLost
		erasureRun.decideFates lateEntries.join verification.checkNothingMissing`},
	{"engine/internal/state", "engine/audit", `View.StillOpen`},
	{"engine/internal/restore", "engine/internal/restore", `hold`},
	{"engine/internal/state", "engine/internal/restore", `View.NeedsHold View.Hold View.CloseForRestore View.approval`},

	{"internal/mcp/gate", "internal/mcp/gate", `Gate.letsThrough toolCall.execute toolCall.confirmDefinition`},
	{"internal/hook", "internal/hook", `Run Config.checkUnchanged`},
	{"internal/hook/workspace", "internal/hook/workspace", `Workspace.Locate Workspace.Contains Workspace.kindOf within`},

	{"engine/memstore", "engine/memstore", `mission.apply`},
	{"engine/sqlite", "engine/sqlite", `conn.apply`},
	{"engine/postgres", "engine/postgres", `columns.write`},

	{"bundle", "bundle", `
		verifySignature parseClaims claims.filesByName Verify compare extract
		releaseID.checkOrder Loader.authenticate Loader.judge Loader.loadStored Loader.Current Loader.refusal Loader.hasExpired`},
	{"engine/policy", "engine/policy", `decideEachCommand enlarges Policy.verdict Policy.AuthorizeQuickly Policy.remembered Policy.unreadableFactVerdict`},
	{"engine/policy/internal/input", "engine/policy", `Field.Key Field.appendKey appendJSON`},
}
