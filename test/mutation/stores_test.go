package mutation

var storeTargets = []target{
	{"engine/memstore/memstore.go", []mutant{
		{"compare and swap", `«uint64(len(m.journal)) != batch.After»`, "TestContract/ConflictWritesNothing"},
	}},
	{"engine/sqlite/write.go", []mutant{
		{"compare and swap", `«uint64(position&sqlstore.MaxEntries) != batch.After»`, "TestContractInMemory/ConflictWritesNothing"},
		{"absent records", `slices.ContainsFunc(«found»,`, "TestContractInMemory/ChecksAbsentIfItSaysSo"},
	}},
	{"engine/postgres/write.go", []mutant{
		{"compare and swap", `«writeStatements[c.shape] → replaced(writeStatements[c.shape], "DO NOTHING", "(mission, number) DO UPDATE SET entry = excluded.entry")»`, "TestContract/ConflictWritesNothing"},
		{"no gap", `«writeStatements[c.shape] → replaced(writeStatements[c.shape], "after = 0 OR", "true OR")»`, "TestContract/ConflictWritesNothing"},
		{"absent records", `«writeStatements[c.shape] → replaced(writeStatements[c.shape], "r.digest = a.digest", "false")»`, "TestContract/ChecksAbsentIfItSaysSo"},
	}},
}
