module github.com/epicenter-dev/epicenter/functions/cascade

go 1.26.0
