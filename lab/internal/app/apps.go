package app

import "time"

const ms = time.Millisecond

// All holds the applications by name.
var All = map[string]*App{Shop.Name: Shop, Media.Name: Media, Depot.Name: Depot, Office.Name: Office}

// Shop is a request chain with fan-out.
var Shop = &App{
	Name:     "shop",
	Requests: []Call{{"frontend", "/browse"}, {"frontend", "/search"}, {"frontend", "/order"}},
	Services: []Service{
		{Name: "frontend", Routes: map[string]Route{
			"/browse": {
				Steps: []Step{{"load session", 4 * ms, "session %d loaded"}},
				Calls: []Call{{"catalog", "/product"}, {"pricing", "/quote"}},
			},
			"/search": {Steps: []Step{{"parse query", 2 * ms, "query has %d terms"}}, Calls: []Call{{"catalog", "/search"}}},
			"/order":  {Steps: []Step{{"load session", 4 * ms, "session %d loaded"}}, Calls: []Call{{"checkout", "/place"}}},
		}},
		{Name: "catalog", Routes: map[string]Route{
			"/product": {Steps: []Step{{"read product", 12 * ms, "product %d read"}}},
			"/search":  {Steps: []Step{{"scan index", 25 * ms, "search matched %d products"}, {"rank", 6 * ms, "ranked %d results"}}},
		}},
		{Name: "pricing", Routes: map[string]Route{
			"/quote": {Steps: []Step{{"apply discounts", 8 * ms, "quoted %d cents"}}},
		}},
		{Name: "checkout", Routes: map[string]Route{
			"/place": {
				Steps: []Step{{"validate cart", 5 * ms, "cart %d is valid"}, {"reserve stock", 15 * ms, "reservation %d made"}},
				Calls: []Call{{"pricing", "/quote"}, {"payment", "/charge"}},
			},
		}},
		{Name: "payment", Routes: map[string]Route{
			"/charge": {Steps: []Step{{"authorize", 40 * ms, "charge %d authorized"}}},
		}},
	},
}

// Media is an event workflow through a Broker.
var Media = &App{
	Name:     "media",
	Requests: []Call{{"upload", "/image"}, {"upload", "/text"}, {"upload", "/status"}},
	Triggers: []Trigger{
		{"image.uploaded", Call{"resize", "/"}}, {"text.uploaded", Call{"classify", "/"}}, {"text.classified", Call{"index", "/"}},
	},
	Services: []Service{
		{Name: "upload", Routes: map[string]Route{
			"/image":  {Steps: []Step{{"store image", 15 * ms, "stored image of %d bytes"}}, Publish: "image.uploaded"},
			"/text":   {Steps: []Step{{"store text", 8 * ms, "stored text of %d bytes"}}, Publish: "text.uploaded"},
			"/status": {Steps: []Step{{"check owner", 3 * ms, "owner %d may read"}}, Calls: []Call{{"index", "/lookup"}}},
		}},
		{Name: "resize", Routes: map[string]Route{
			"/": {Steps: []Step{{"decode", 20 * ms, "decoded %d pixels"}, {"scale", 35 * ms, "thumbnail %d written"}}},
		}},
		{Name: "classify", Routes: map[string]Route{
			"/": {Steps: []Step{{"infer", 60 * ms, "chose label %d"}}, Publish: "text.classified"},
		}},
		{Name: "index", Routes: map[string]Route{
			"/":       {Steps: []Step{{"write entry", 10 * ms, "entry %d indexed"}}},
			"/lookup": {Steps: []Step{{"read entry", 6 * ms, "entry %d found"}}},
		}},
	},
}

// Depot is where cascades happen. A caller holds a worker while it waits, and has more of them than its callee.
var Depot = &App{
	Name: "depot", AlwaysOn: true,
	Requests: []Call{{"gateway", "/order"}, {"gateway", "/search"}},
	Services: []Service{
		{Name: "gateway", Workers: 22, Routes: map[string]Route{"/order": relayTo("orders"), "/search": relayTo("search")}},
		{Name: "orders", Workers: 16, Routes: map[string]Route{"/": relayTo("stock")}},
		{Name: "stock", Workers: 10, Routes: map[string]Route{"/": relayTo("database")}},
		{Name: "database", Workers: 5, Routes: map[string]Route{
			"/": {Steps: []Step{{"query", 20 * ms, "read %d rows"}}}, "/scan": {Steps: []Step{{"scan", time.Hour, "scanned %d rows"}}},
		}},
		{Name: "search", Workers: 13, Routes: map[string]Route{"/": relayTo("shard")}},
		{Name: "shard", Workers: 6, Routes: map[string]Route{"/": relayTo()}},
		{Name: "reports", Workers: 5, Routes: map[string]Route{"/": {Calls: []Call{{"database", "/scan"}}}}},
	},
}

// Office is where outages build up slowly, in three services that have nothing to do with each other.
var Office = &App{
	Name: "office", AlwaysOn: true,
	Requests: []Call{{"billing", "/"}, {"mail", "/"}, {"login", "/"}},
	Services: []Service{
		{Name: "billing", Workers: 40, Routes: map[string]Route{"/": relayTo()}},
		{Name: "mail", Workers: 40, Routes: map[string]Route{"/": relayTo()}},
		{Name: "login", Workers: 40, Routes: map[string]Route{"/": relayTo()}},
	},
}

// relayTo is a route that works a little, and calls the root of some services.
func relayTo(services ...string) Route {
	route := Route{Steps: []Step{{"work", 10 * ms, "job %d done"}}}
	for _, service := range services {
		route.Calls = append(route.Calls, Call{service, "/"})
	}
	return route
}
