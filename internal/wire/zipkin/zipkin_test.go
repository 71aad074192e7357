package zipkin

import "testing"

func TestHalvesOfACallBecomeParentAndChild(t *testing.T) {
	b, err := Decode([]byte(`[[
		{"traceId":"ab","id":"2","parentId":"1","kind":"CLIENT","timestamp":1,"localEndpoint":{"serviceName":"web"},"remoteEndpoint":{"serviceName":"cart"}},
		{"traceId":"ab","id":"2","parentId":"1","kind":"SERVER","timestamp":2,"shared":true,"localEndpoint":{"serviceName":"cart"},"tags":{"error":""}},
		{"traceId":"ab","id":"3","parentId":"2","timestamp":3,"duration":4,"localEndpoint":{"serviceName":"cart"}},
		{"traceId":"ab","id":"4","binaryAnnotations":[]}]]`))
	if err != nil || len(b.Spans) != 3 || len(b.Skipped) != 1 {
		t.Fatalf("%+v, %v", b, err)
	}
	client, server, child := b.Spans[0], b.Spans[1], b.Spans[2]
	if client.ID != 2 || client.Parent != 1 || server.ID == client.ID || server.Parent != client.ID || child.Parent != server.ID {
		t.Errorf("not a chain: %+v", b.Spans)
	}
	if client.Failed || !server.Failed || client.Attributes.Get("peer.service") != "cart" || child.Duration() != 4000 || child.Source.Service != "cart" {
		t.Errorf("%+v", b.Spans)
	}
}
