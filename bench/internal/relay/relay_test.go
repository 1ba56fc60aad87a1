package relay_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/kubegone/kubegone/bench/internal/relay"
)

func TestDelaysOverlap(t *testing.T) {
	const roundTrip, message = 200 * time.Millisecond, "each of these bytes travels by itself"
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer server.Close()
	go func() {
		if conn, err := server.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}()
	r, err := relay.Start(server.Addr().String(), roundTrip)
	must(t, err)
	defer r.Close() // with the connection still open

	connected := time.Now()
	conn, err := net.Dial("tcp", r.Address())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	echo := func(text string) {
		for _, b := range []byte(text) {
			_, err := conn.Write([]byte{b})
			must(t, err)
			time.Sleep(time.Millisecond)
		}
		got := make([]byte, len(text))
		_, err := io.ReadFull(conn, got)
		must(t, err)
		if string(got) != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}

	echo("!")
	if took := time.Since(connected); took < 2*roundTrip {
		t.Errorf("connecting and one echo took %s, less than two round trips", took)
	}
	began := time.Now()
	echo(message)
	if took := time.Since(began); took < roundTrip || took > 10*roundTrip {
		t.Errorf("%d writes took %s, want about one round trip", len(message), took)
	}
	if got, want := r.Received(), int64(1+len(message)); got != want {
		t.Errorf("received %d bytes, want %d", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
