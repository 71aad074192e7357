module github.com/epicenter-dev/epicenter/functions/ingest

go 1.26.0
