package service_test

import (
	"context"
	"fmt"
	"log"

	"github.com/writ/writ/engine/server/service"
)

func ExampleStart() {
	text, err := service.ReadFile("writ.yaml")
	if err != nil {
		log.Fatal(err)
	}
	var config service.Config
	if err := service.Decode(text, &config); err != nil {
		log.Fatal(err)
	}
	running, err := service.Start(context.Background(), config, service.Options{WaitForPolicy: true})
	if err != nil {
		log.Fatal(err)
	}
	defer running.Close()
	fmt.Println("serving at", running.URL)
}

func ExampleDecode() {
	fmt.Println(service.Decode([]byte(`{"tls": {"cert": "tls.pem"}}`), new(service.Config)))
	// Output: unknown key "tls.cert"; the keys there are cert_file, key_file
}
