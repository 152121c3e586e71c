package mutation

var bundleTargets = []target{
	{"bundle/signature.go", []mutant{
		{"signature", "token.Verify(key.key); «err == nil → true» {\n\t\t\tsigned, err := parseClaims(«payload → token.UnsafePayloadWithoutVerification()»)", "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"algorithm", `Tokens[0], «asymmetricAlgorithms → append([]jose.SignatureAlgorithm{jose.HS256, "none"}, asymmetricAlgorithms...)»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"hash algorithm", `«file.Algorithm != hashAlgorithm»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"scope", `«c.Scope != ""»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
	}},
	{"bundle/verify.go", []mutant{
		{"file added", `«!listed»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"file removed", `«!present»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"hash of bytes", `«file.Hash != found[name]»`, "TestAChangedFileOfUnsignedSizeIsNotHeldInMemory"},
		{"hash of a value", `«hashOf(file) != signed[name].Hash»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"expiry", `if «b.expiredAt(now)»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"exp claim", `«claimTime(signed.Expires)»`, "TestGuarantee8EachBadArchiveIsRefusedWithItsCause"},
		{"expiry in the digest", `digest(listed, «b.Expires»)`, "TestALaterExpClaimIsOtherContent"},
	}},
	{"bundle/ledger.go", []mutant{
		{"rollback", `«next.Sequence > m.Sequence → next.Sequence != m.Sequence»`, "TestGuarantee8TheSequenceHoldsAcrossRestarts"},
		{"sequence reused", `«m == next → m.Sequence == next.Sequence»`, "TestGuarantee8ABadBundleLeavesTheLastGoodOneInForce"},
	}},
	{"bundle/admit.go", []mutant{
		{"name", `«b.Name != l.config.Name»`, "TestGuarantee8ABadBundleLeavesTheLastGoodOneInForce"},
		{"sequence in the store", `«h.Highest.checkOrder(b.mark())»`, "TestGuarantee8TheLoserOfARaceDoesNotLowerTheSequence"},
		{"sequence in the process", `«l.highest.checkOrder(b.mark())»`, "TestGuarantee8AProcessThatCannotMoveUpStopsPermitting"},
		{"expiry on record", `«h.hasExpired(b)»`, "TestGuarantee5AnExpiryOnceSeenStands"},
		{"arrived expired", `«b.expiredAt(h.now)»`, "TestABundleThatArrivedExpiredStaysExpired"},
		{"not before", `«b.checkStarted(h.now)»`, "TestABundleIsTakenOnceItsNbfClaimComesDue"},
		{"stored archive", `«b.mark() != h.Highest»`, "TestTheStoredArchiveIsVerifiedAgain"},
	}},
	{"bundle/expiry.go", []mutant{
		{"superseded", `«v.barred != nil»`, "TestGuarantee8AProcessThatCannotMoveUpStopsPermitting"},
		{"expiry by the clock", `«l.hasExpired(v.active, time.Time{})»`, "TestGuarantee1ABundleExpiresByTheWallClockWhateverTheCallerSays"},
		{"expiry by the decision", `«b.expiredAt(now)»`, "TestOneDecisionsTimeEndsABundleForThatDecisionOnly"},
	}},
}
