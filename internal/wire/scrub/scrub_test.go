package scrub

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTextRedactsCredentials(t *testing.T) {
	jwt := "eyJ" + "hbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln"
	for text, want := range map[string]string{
		"Authorization: Bearer abc.def next\nAccept: */*":   "Authorization: [redacted]\nAccept: */*",
		"authorization: basic dXNlcjpwdw==":                 "authorization: [redacted]",
		"map[Authorization:[Bearer abc] Accept:[x]]":        "map[Authorization:[[redacted]] Accept:[x]]",
		"sent Bearer a1b2c3d4e5f6 upstream":                 "sent Bearer [redacted] upstream",
		"login password=p;w,d user=ann":                     "login password=[redacted] user=ann",
		"DB_PASSWORD: hunter":                               "DB_PASSWORD: [redacted]",
		`{"password":"a \" b","user":"ann"}`:                `{"password":"[redacted]","user":"ann"}`,
		`body "{\"apiKey\": \"k 1\",\"n\":1}"`:              `body "{\"apiKey\": \"[redacted]\",\"n\":1}"`,
		"GET /a?access_token=abc&page=2":                    "GET /a?access_token=[redacted]&page=2",
		"dial postgres://ann:p@ss@db:5432/shop failed":      "dial postgres://[redacted]@db:5432/shop failed",
		"run --token abcdef --verbose":                      "run --token [redacted] --verbose",
		"token: abcdefgh":                                   "token: [redacted]",
		"got " + jwt + " back":                              "got [redacted] back",
		"key gh" + "p_0123456789abcdefghij leaked":          "key [redacted] leaked",
		"Cookie: a=1; b=2":                                  "Cookie: [redacted]",
		"BEGIN PRIVATE KEY-----\nMIIE\n-----END KEY----- x": "BEGIN PRIVATE KEY-----[redacted] x",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
		if got := Text(want); got != want {
			t.Errorf("scrubbing %q again gave %q", want, got)
		}
	}
}

func TestTextKeepsWhatExplainsAFault(t *testing.T) {
	for _, text := range []string{
		`secret "db-password" not found`,
		"couldn't find key password in Secret shop/db",
		"failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
		`failed to fetch oauth token: Get "https://registry.example/token": dial tcp: i/o timeout`,
		"pull access denied, may require authorization: server message: insufficient_scope",
		"no basic auth credentials",
		"Basic authentication failed",
		"pulling https://registry.example/app@sha256:0a1b",
		"used tokens=512 in 3ms",
	} {
		if got := Text(text); got != text {
			t.Errorf("Text(%q) = %q", text, got)
		}
		if n := testing.AllocsPerRun(10, func() { Text(text) }); n != 0 {
			t.Errorf("Text(%q) allocates %v times", text, n)
		}
	}
}

func TestLabel(t *testing.T) {
	for _, tc := range [][3]string{
		{"http.request.header.authorization", "x", Redacted},
		{"api_key", "x", Redacted},
		{"secret", "db", "db"}, // as kube-state-metrics names a Secret
		{"dsn", "mysql://a:b@db", "mysql://[redacted]@db"},
	} {
		if got := Label(tc[0], tc[1]); got != tc[2] {
			t.Errorf("Label(%q, %q) = %q, want %q", tc[0], tc[1], got, tc[2])
		}
	}
}

func TestLongTextIsCutAfterRedacting(t *testing.T) {
	got := Name(strings.Repeat("x", MaxName-24) + " redis://ann:" + strings.Repeat("hunter2", 9) + "@db/" + strings.Repeat("é", MaxName))
	if len(got) > MaxName || strings.Contains(got, "hunter2") || !strings.HasSuffix(got, "…") {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

func FuzzText(f *testing.F) {
	f.Add(`a://b:c@d password="x\" --token y Bearer 12345678 PRIVATE KEY-----`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := Text(text); len(got) > MaxText || !utf8.ValidString(got) {
			t.Errorf("got %d bytes: %q", len(got), got)
		}
		if got := Text("password=hunter2 " + text); strings.HasPrefix(got, "password=hunter2") {
			t.Errorf("leaked: %q", got)
		}
	})
}
