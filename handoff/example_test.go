package handoff_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/worldmesh/worldmesh/handoff"
)

// Each line of "worldmesh handoffs --json" is a Record.
func ExampleRecord() {
	line := `{"tick":912,"entity":"00000000000000a7","kind":"player","from":0,"to":1,"epoch":3,"reason":"walked","latency_us":41}`
	var record handoff.Record
	if err := json.Unmarshal([]byte(line), &record); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("a %s %s from region %d to %d\n", record.Kind, record.Reason, record.From, record.To)
	// Output: a player walked from region 0 to 1
}

func ExampleMailbox() {
	box := handoff.NewMailbox[string](2)
	for _, message := range []string{"first", "second", "third"} {
		if !box.Push(message) {
			fmt.Println("no room for the", message)
		}
	}
	for message, ok := box.Pop(); ok; message, ok = box.Pop() {
		fmt.Println(message)
	}
	// Output:
	// no room for the third
	// first
	// second
}
