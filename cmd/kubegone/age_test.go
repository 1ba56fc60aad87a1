package main

import (
	"testing"
	"time"
)

func TestAge(t *testing.T) {
	for word, want := range map[string]time.Duration{"90m": 90 * time.Minute, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "0": 0} {
		var got age
		err := got.Set(word)
		if err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %s, %v", word, &got, err)
		}
	}
	for _, word := range []string{"", "d", "7", "-1h", "-1d", "1d-1h", "1.5d", "week", "65535d2500000h"} {
		if new(age).Set(word) == nil {
			t.Errorf("%q was accepted", word)
		}
	}
}
