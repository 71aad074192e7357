package testenv

import (
	"os"
	"os/exec"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// MinIO is a real MinIO server with one bucket.
type MinIO struct {
	Address string // host and port
	Store   string // the bucket, as --store takes it
	Kill    func()
	t       testing.TB
	dir     string
}

const minioUser, minioPassword = "epicenter", "only-for-tests"

// StartMinIO starts a server, and points the AWS variables at it.
func StartMinIO(t testing.TB) *MinIO {
	t.Helper()
	m := &MinIO{Address: FreeAddress(t), Store: "s3://epicenter", t: t, dir: t.TempDir()}
	m.Start()
	t.Setenv("AWS_ENDPOINT_URL", "http://"+m.Address)
	t.Setenv("AWS_ACCESS_KEY_ID", minioUser)
	t.Setenv("AWS_SECRET_ACCESS_KEY", minioPassword)
	client, err := minio.New(m.Address, &minio.Options{Creds: credentials.NewEnvAWS()})
	if err == nil {
		err = client.MakeBucket(t.Context(), "epicenter", minio.MakeBucketOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Start starts the server again after Kill, with the same data.
func (m *MinIO) Start() {
	m.t.Helper()
	cmd := exec.Command("minio", "server", "--quiet", "--address", m.Address, m.dir)
	cmd.Env = append(os.Environ(), "MINIO_ROOT_USER="+minioUser, "MINIO_ROOT_PASSWORD="+minioPassword,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "HOME="+m.t.TempDir())
	m.Kill = Start(m.t, cmd, "http://"+m.Address+"/minio/health/cluster")
}
