package policies_test

import (
	"fmt"
	"io/fs"

	"github.com/writ/writ/policies"
)

func Example() {
	editable, err := fs.Glob(policies.FS, "writ/*/data.json")
	fmt.Println(editable, err)
	// Output: [writ/checks/data.json writ/permissions/data.json] <nil>
}
