package main

func Example() {
	main()
	// Output:
	// refund 20 for A-1: CONFIRMED_APPLIED
	// refund 20 for A-1: CONFIRMED_APPLIED
	// refund 300 for A-2: APPROVAL_REQUIRED
	// lead answers: approved
	// refund 300 for A-2: CONFIRMED_APPLIED
	// refund 250 for A-3: GRANT_BUDGET_EXHAUSTED
	//
	// ledger:
	// {"amount":20,"order":"A-1"}
	// {"amount":300,"order":"A-2"}
}
