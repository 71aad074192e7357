module github.com/epicenter-dev/epicenter/functions/score

go 1.26.0
