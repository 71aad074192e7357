module github.com/epicenter-dev/epicenter/examples/rollback

go 1.26.0
