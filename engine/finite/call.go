package finite

// A Call is an action as a caller asks for it, leaving to the engine whatever it can.
// It is Writ's own record, outside finite-v1.
type Call struct {
	Action         Action
	ID, Run, Grant string
	// Amount is nil if it is left out.
	Amount      *Quantity
	WaitSeconds Quantity
}

// ParseCall reads a call strictly, allowing fractions. Its error is a [*Refusal].
func ParseCall(data []byte) (Call, error) {
	return parseRecord(data, "call", fractionsInObjects, (*Call).read)
}

func (c *Call) read(f fields) {
	c.Action.Capability, c.Action.Resource = f.text("capability"), f.text("resource")
	if f.has("payload") {
		c.Action.Payload = f.object("payload")
	}
	if f.has("preconditions") {
		c.Action.Preconditions = f.object("preconditions")
	}
	c.ID, c.Run, c.Grant = f.optionalText("id"), f.optionalText("run"), f.optionalText("grant")
	if f.has("amount") {
		c.Amount = new(f.quantityOrNumber("amount"))
	}
	if f.has("waitSeconds") {
		c.WaitSeconds = f.quantityOrNumber("waitSeconds")
	}
}

// quantityOrNumber is a quantity that may also be written as a number.
func (f fields) quantityOrNumber(name string) Quantity {
	number, ok := f.members[name].(int64)
	if !ok {
		return f.quantity(name)
	}
	if delete(f.members, name); number < 0 {
		f.fail(name, "is negative")
	}
	return Q(uint64(number))
}
