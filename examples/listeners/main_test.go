package main

func Example() {
	main()
	// Output:
	// listeners.PoolRegistered
	// listeners.ConnectionOpened
	// listeners.Borrowed
	// executed: SELECT ?
	// listeners.Returned
	// listeners.Borrowed
	// failed: SELECT note FROM missing
	// listeners.Returned
	// maxWait: 10s to 1s
	// closed: poolClosed
	// listeners.PoolClosed
}
