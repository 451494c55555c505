// The tests that need a browser are a module of their own, so that users of the library do not inherit chromedp.
module github.com/profsym/profsym/browsertest

go 1.26.0

require (
	github.com/chromedp/cdproto v0.160.1
	github.com/chromedp/chromedp v0.24.0
	github.com/google/pprof v0.0.0-20261207092506-5fc685c84086
	github.com/profsym/profsym v0.0.0
)

require (
	github.com/cilium/ebpf v0.22.0 // indirect
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
	github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724 // indirect
	github.com/klauspost/compress v1.21.0 // indirect
	github.com/mikelolasagasti/xz v1.0.1 // indirect
	golang.org/x/arch v0.31.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/profsym/profsym => ../
