package main

func Example() {
	main()
	// Output: the pool outlives its sql.DB
}
