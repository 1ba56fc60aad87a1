package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/bench/internal/table"
	kdelete "github.com/kubegone/kubegone/delete"
	kubewait "github.com/kubegone/kubegone/wait"
)

// noticeSection measures how soon a wait learns that its object has gone.
func (l *lab) noticeSection(ctx context.Context) error {
	t := table.New("From sending the finalizer's removal to the return of wait.Gone", roundTripColumn, "Runs", "Time")
	for _, via := range l.links {
		stuck, err := l.newStuckBatch(ctx, l.samples)
		if err != nil {
			return err
		}
		delays := make([]time.Duration, l.samples)
		for i, target := range stuck.targets() {
			// Long enough for the wait to be watching, and varied, so as not to keep
			// step with any timer of its own.
			pause := 200*time.Millisecond + 10*via.roundTrip + 400*time.Millisecond*time.Duration(i)/time.Duration(l.samples)
			if delays[i], err = l.notice(ctx, via, target, pause); err != nil {
				return err
			}
		}
		t.Add(table.Time(via.roundTrip), table.Count(l.samples), table.Spread(delays, table.Time))
	}
	fmt.Println(t)
	return nil
}

// notice releases target during a wait. The time includes the server's write,
// since the watch may hear of that before the writer does.
func (l *lab) notice(ctx context.Context, via *link, target kubegone.Target, pause time.Duration) (time.Duration, error) {
	client, err := kubegone.New(via.config())
	if err != nil {
		return 0, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, pause+30*time.Second)
	defer cancel()

	var result *kubegone.Result
	var returned time.Time
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = kubewait.Gone(ctx, client, []kubegone.Target{target}, kubewait.Options{})
		returned = time.Now()
		done <- err
	}()
	if err := sleep(ctx, pause); err != nil {
		return 0, err
	}
	released := time.Now()
	_, err = l.typed.CoreV1().ConfigMaps(target.Namespace).Patch(ctx, target.Name, types.MergePatchType,
		[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	if err := <-done; err != nil {
		return 0, err
	}
	if returned.Before(released) || len(result.Objects) != 1 || result.Objects[0].Outcome != kubegone.OutcomeDeleted {
		return 0, fmt.Errorf("the wait did not see %s go: %+v", target.Name, result.Objects)
	}
	return returned.Sub(released), l.checkGone(ctx, batch{namespace: target.Namespace, names: []string{target.Name}})
}

// deadlineSection measures how late a deletion of terminating objects gives up.
func (l *lab) deadlineSection(ctx context.Context) error {
	t := table.New("Return of a stalled delete.Objects", roundTripColumn, "Stuck objects", "Runs", "Past the deadline")
	for _, size := range l.stuck {
		stuck, err := l.newStuckBatch(ctx, size)
		if err != nil {
			return err
		}
		if err := l.rest(ctx, size); err != nil {
			return err
		}
		targets := stuck.targets()
		for _, via := range l.links {
			late := make([]time.Duration, l.runs)
			for i := range late {
				// The deadline falls at a different point of the wait's rounds each time.
				timeout := l.deadline + time.Second*time.Duration(i)/time.Duration(l.runs)
				s, err := l.timeLibrary(via, "deadline", size, func(client *kubegone.Client) error {
					_, err := kdelete.Objects(ctx, client, targets, kdelete.Options{Timeout: timeout})
					return err
				})
				if err := wantStillPresent(err); err != nil {
					return err
				}
				late[i] = s.elapsed - timeout
			}
			t.Add(table.Time(via.roundTrip), table.Count(size), table.Count(l.runs), table.Spread(late, table.Time))
		}
	}
	fmt.Println(t)
	return nil
}
