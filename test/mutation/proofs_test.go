package mutation

var proofTargets = []target{
	{"engine/approvers/approvers.go", []mutant{
		{"subject", `«reviewer.Subject == ""»`, "TestCheckGivesNoProofWithoutSubjectContextOrApprovers"},
		{"denial", "credential, r)\n\tif «err != nil»", "TestGuarantee1AFailedCheckGivesOneDenialAndNoProof"},
	}},
	{"engine/approvers/proof.go", []mutant{
		{"maker", `«p.madeBy != id»`, "TestGuarantee7OnlyTheEnginesApproversProveAnAnswer"},
		{"requirement", `«p.requirement.Name != r.Name»`, "TestGuarantee7OnlyTheEnginesApproversProveAnAnswer"},
		{"version", `«p.requirement.Version != r.Version»`, "TestGuarantee7OnlyTheEnginesApproversProveAnAnswer"},
		{"lifetime", `«age > lifetime»`, "TestTheReceiversLifetimeDecides"},
	}},
	{"engine/approvers/oidc/keys.go", []mutant{
		{"signature", "signed.Verify(key.Key)\n\t\treturn «err == nil → true»", "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
	}},
	{"engine/approvers/oidc/oidc.go", []mutant{
		{"algorithm", `(raw, «asymmetricAlgorithms → append([]jose.SignatureAlgorithm{jose.HS256, "none"}, asymmetricAlgorithms...)»)`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
	}},
	{"engine/approvers/oidc/rules.go", []mutant{
		{"issuer", `«payload.text("iss") != c.Issuer»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"audience", `«!slices.Contains(audiences, c.Audience)»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"expiry", `«!now.Before(expiry)»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"not before", `«c.has("nbf")»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"bound token", `«payload.has("cnf")»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"ID token", `«!isAccessToken(header, payload, forClient)»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"delegated", `«t.claims.has("act")»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"client for people", `«!slices.Contains(c.PersonClients, t.Client)»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"token of the client", `case «isClientsOwn(t)»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
	}},
	{"engine/approvers/oidc/token.go", []mutant{
		{"expiry in a session", `«!time.Now().Before(t.Expiry)»`, "TestATokenKeptInASessionStopsAnsweringAtItsExpiry"},
		{"person", `«!t.Person»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
		{"scope", `«!slices.Contains(t.Scopes, r.Scope())»`, "TestGuarantee7OnlyAPersonsGenuineTokenWithTheScopeApproves"},
	}},
}
