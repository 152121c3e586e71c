package dev_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/writ/writ/engine/server/dev"
)

func Example() {
	dir, err := os.MkdirTemp("", "writ")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	server, err := dev.Start(context.Background(), dev.Config{Dir: dir})
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close()
	fmt.Println(server.Principal(dev.Agent).Roles)
	// Output: [support]
}
