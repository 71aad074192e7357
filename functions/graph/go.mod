module github.com/epicenter-dev/epicenter/functions/graph

go 1.26.0
