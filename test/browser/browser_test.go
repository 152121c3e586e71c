package browser

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/writ/writ/internal/testkit"
)

// timeout is for a loaded machine. Nothing waits this long unless it fails.
const timeout = 90 * time.Second

var stopBrowser = func() {}

func TestMain(m *testing.M) {
	m.Run()
	stopBrowser()
}

var startBrowser = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.StartTimeout(timeout),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator, chromedp.WithErrorf(log.Printf))
	stopBrowser = func() { cancel(); stopAllocator() }
	return ctx, chromedp.Do(ctx)
})

// A tab has cookies and storage of its own. A script error or a breach of the CSP in it fails the test.
type tab struct {
	*testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	t.Helper()
	testkit.NeedProgram(t, "chromium")
	browser, err := startBrowser()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	t.Cleanup(func() { cancel(); watching.Wait() })
	return &tab{T: t, ctx: ctx}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func eval[T any](b *tab, script string, args ...any) T {
	b.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(script, args...)))
}

// load does something that leads to another page, and checks that page's status.
func (b *tab) load(status int64, action chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	if response.Status != status {
		b.Fatalf("%s has status %d, want %d: %s", response.URL, response.Status, status, b.text("body"))
	}
}

func (b *tab) open(status int64, url string) {
	b.Helper()
	b.load(status, chromedp.Navigate(url))
}

func (b *tab) follow(status int64, selector string) {
	b.Helper()
	b.load(status, chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) fill(selector, text string) {
	b.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// text is what is drawn, so it leaves out anything hidden.
func (b *tab) text(selector string) string {
	b.Helper()
	return eval[string](b, "document.querySelector(%q)?.innerText ?? ''", selector)
}

func (b *tab) sees(selector string, phrases ...string) {
	b.Helper()
	text := b.text(selector)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			b.Errorf("%s lacks %.200q: %.2000s", selector, phrase, text)
		}
	}
}

func (b *tab) count(selector string) int {
	b.Helper()
	return eval[int](b, "document.querySelectorAll(%q).length", selector)
}

// await waits for a condition in the page, across navigations.
func (b *tab) await(condition string, args ...any) {
	b.Helper()
	condition = fmt.Sprintf(condition, args...)
	var met bool
	defer func() {
		if !met {
			b.Log("the page says:", b.text("body"))
		}
	}()
	testkit.Eventually(b, condition, func() bool {
		// An error means that the page is between documents.
		met, _ = chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+condition+")"))
		return met
	})
}

func (b *tab) disableScripts() {
	testkit.Must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
}
