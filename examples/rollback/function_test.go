package rollback

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHandle(t *testing.T) {
	const (
		blamed = `{"state":"open","cause":{"namespace":"shop","service":"cart","revision":"cart-2","confidence":"high","last_good_revision":"cart-1"}}`
		patch  = `{"metadata":{"resourceVersion":"7"},"spec":{"traffic":[{"percent":100,"revisionName":"cart-1"}]}}`
	)
	for _, tc := range []struct {
		name, event, latest string
		apiStatus           int
		wantPatch           string
		wantStatus          int
	}{
		{"a bad release is rolled back", blamed, "cart-2", 200, patch, 200},
		{"a late event leaves the fix alone", blamed, "cart-3", 200, "", 200},
		{"a resolved incident changes nothing", strings.Replace(blamed, "open", "resolved", 1), "cart-2", 200, "", 200},
		{"a guess changes nothing", strings.Replace(blamed, "high", "low", 1), "cart-2", 200, "", 200},
		{"a cause that is no release changes nothing", strings.Replace(blamed, "cart-1", "", 1), "cart-2", 200, "", 200},
		{"a namespace without leave is not retried", blamed, "cart-2", 403, "", 200},
		{"a failing API server is retried", blamed, "cart-2", 500, "", 503},
		{"a malformed event is not retried", "{", "cart-2", 200, "", 400},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var patched []byte
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/apis/serving.knative.dev/v1/namespaces/shop/services/cart" || r.Header.Get("Authorization") != "Bearer t" {
					t.Errorf("unexpected request: %s with %v", r.URL, r.Header)
				}
				patched, _ = io.ReadAll(r.Body)
				w.WriteHeader(tc.apiStatus)
				fmt.Fprintf(w, `{"metadata":{"resourceVersion":"7"},"status":{"latestCreatedRevisionName":%q}}`, tc.latest)
			}))
			defer api.Close()
			f := &Function{api.URL, filepath.Join(t.TempDir(), "token"), api.Client()}
			if err := os.WriteFile(f.tokenFile, []byte("t"), 0o600); err != nil {
				t.Fatal(err)
			}
			reply := httptest.NewRecorder()
			f.Handle(reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(tc.event)))
			if reply.Code != tc.wantStatus || string(patched) != tc.wantPatch {
				t.Errorf("answered %d after the patch %q; want %d after %q", reply.Code, patched, tc.wantStatus, tc.wantPatch)
			}
		})
	}
}
