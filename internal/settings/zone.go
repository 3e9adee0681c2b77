package settings

import (
	"sync"
	"time"
)

var zones sync.Map // name to *time.Location

// Zone is [time.LoadLocation] with one copy of each zone, however many pools name it.
func Zone(name string) (*time.Location, error) {
	if name == "Local" {
		return time.Local, nil
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(name, zone)
	}
	return zone, err
}
