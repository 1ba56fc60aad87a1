package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/kubegone/kubegone/bench/internal/table"
)

const roundTripColumn = "Added round trip"

// manifestSection deletes many objects in every way.
func (l *lab) manifestSection(ctx context.Context) (err error) {
	ways := l.chosen(allWays...)
	isFloor := func(name wayName) bool { return name == wayFloor }
	if i := slices.IndexFunc(ways, func(w way) bool { return isFloor(w.name) }); i >= 0 {
		if ways[i], err = l.fastestFloor(ctx); err != nil {
			return err
		}
	}
	for _, via := range l.links {
		for _, size := range l.sizes {
			all, err := l.compare(ctx, ways, via, size, l.runs, l.newManifestBatch)
			if err != nil {
				return err
			}
			t := table.New(
				fmt.Sprintf("%s ConfigMaps from a manifest, %s of added round trip", table.Count(size), table.Time(via.roundTrip)),
				slices.Concat(seriesColumns, []string{"× floor", "× fastest peer"})...)
			for _, s := range all {
				cells := s.cells()
				if len(s.samples) > 0 {
					median := table.Median(s.times())
					cells = append(cells, table.Ratio(median, fastest(all, isFloor)), table.Ratio(median, fastest(all, wayName.isPeer)))
				}
				t.Add(cells...)
			}
			fmt.Println(t)
		}
	}
	return nil
}

// oneSection deletes one object by name, as a whole process.
func (l *lab) oneSection(ctx context.Context) error {
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return err
	}
	t := table.New("One ConfigMap, with kubectl's discovery cache warm", slices.Concat([]string{roundTripColumn}, seriesColumns)...)
	for _, via := range l.links {
		all, err := l.compare(ctx, l.chosen(wayCommand, wayKubectl), via, 1, l.samples, l.batchesIn(namespace))
		if err != nil {
			return err
		}
		for _, s := range all {
			t.Add(slices.Concat([]string{table.Time(via.roundTrip)}, s.cells())...)
		}
	}
	fmt.Println(t)
	return nil
}

// fewSection deletes a few objects by name from among many.
func (l *lab) fewSection(ctx context.Context) error {
	log.Printf("making a namespace of %d objects", l.crowd)
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return err
	}
	if _, err := l.newBatch(ctx, namespace, l.crowd); err != nil {
		return err
	}
	if err := l.rest(ctx, l.crowd); err != nil {
		return err
	}
	t := table.New(fmt.Sprintf("A few ConfigMaps in a namespace of %s", table.Count(l.crowd)),
		slices.Concat([]string{roundTripColumn, "Objects"}, seriesColumns, []string{"Received"})...)
	for _, roundTrip := range l.roundTrips {
		via, err := l.newLink(roundTrip, true) // the relay counts the bytes
		if err != nil {
			return err
		}
		for _, size := range l.few {
			all, err := l.compare(ctx, l.chosen(wayLibrary, wayCommand, wayKubectl), via, size, l.runs, l.batchesIn(namespace))
			if err != nil {
				return err
			}
			for _, s := range all {
				received := table.Spread(column(s, func(one sample) int64 { return one.received }), table.Bytes)
				t.Add(slices.Concat([]string{table.Time(roundTrip), table.Count(size)}, s.cells(), []string{received})...)
			}
		}
	}
	fmt.Println(t)
	return nil
}
