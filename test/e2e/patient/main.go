// Patient is an HTTP service that is ill in the way that its variable ILLNESS names.
package main

import (
	"bytes"
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	var held []byte
	switch os.Getenv("ILLNESS") {
	case "crash":
		log.Fatal("cannot start: DATABASE_URL is not set")
	case "memory":
		held = bytes.Repeat([]byte{1}, 256<<20)
	}
	log.Fatal(http.ListenAndServe(":8080", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "holding", len(held), "bytes")
	})))
}
