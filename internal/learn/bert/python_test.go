//go:build transformers

package bert

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/epicenter-dev/epicenter/internal/learn/learntest"
)

func TestAgainstTransformers(t *testing.T) {
	learntest.NeedRuntime(t)
	sentences := []string{
		"", " \t\n", "Connection refused: dial tcp 10.0.0.7:8080", "Readiness probe FAILED (timeouts=3)",
		"Crème brûlée, İstanbul, Straße, ΟΔΟΣ", "服务不可用 サービス 서비스", "zero\u200bwidth\u00a0and\x00null\u0085next",
		"costs $5 + €3 — “quoted” 🔥", strings.Repeat("a", 100), strings.Repeat("a", 101), strings.Repeat("timeouts ", 300),
	}
	r, alphabet := rand.New(rand.NewPCG(1, 1)), []rune(strings.Join(sentences[:8], ""))
	for range 300 {
		sentence := make([]rune, r.IntN(30))
		for i := range sentence {
			sentence[i] = alphabet[r.IntN(len(alphabet))]
		}
		sentences = append(sentences, string(sentence))
	}
	input, _ := json.Marshal(sentences)
	python := exec.CommandContext(t.Context(), "python", "testdata/tiny.py", t.TempDir())
	python.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "OMP_NUM_THREADS=1")
	python.Stdin, python.Stderr = bytes.NewReader(input), t.Output()
	output, err := python.Output()
	if err != nil {
		t.Fatal(err)
	}
	var want struct {
		Model      []byte
		Vocabulary string
		Tokens     [][]int64
		Embeddings [][]float32
	}
	if err := json.Unmarshal(output, &want); err != nil {
		t.Fatal(err)
	}

	encoder, err := NewEncoder(want.Model, []byte(want.Vocabulary))
	if err != nil || encoder.Width() != len(want.Embeddings[0]) {
		t.Fatalf("got %+v, %v", encoder, err)
	}
	for i, sentence := range sentences {
		if got := encoder.tokenizer.Tokens(sentence); !slices.Equal(got, want.Tokens[i]) {
			t.Fatalf("Tokens(%q) = %v, want %v", sentence, got, want.Tokens[i])
		}
		got, err := encoder.Embed(sentence)
		if err != nil {
			t.Fatal(err)
		}
		learntest.Agree(t, got, want.Embeddings[i], 1e-4)
	}
	if _, err := NewEncoder(want.Model, []byte(want.Vocabulary+"\nextra")); err == nil {
		t.Error("a vocabulary larger than the model's was accepted")
	}
}
