package authoring_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/writ/writ/engine/authoring"
)

func Example() {
	dir, err := os.MkdirTemp("", "policy")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	if err := authoring.Init(dir); err != nil {
		log.Panic(err)
	}
	report, err := authoring.Test(context.Background(), dir)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(report.Passed(), report.Cases[0].Case.Name)
	// Output: true small refunds pass, large ones need a reviewer
}
