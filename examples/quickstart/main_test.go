package main

func Example() {
	main()
	// Output:
	// train: Scheduled: 4 pods in topology.kubernetes.io/rack=r1
	//   bind train-worker-0 to node-0
	//   bind train-worker-1 to node-1
	//   bind train-worker-2 to node-2
	//   bind train-launcher to node-0
	// tune: Unschedulable: needs 4 pods in one topology.kubernetes.io/rack, and the nearest, topology.kubernetes.io/rack=r2, takes 3 (1 short): it has 128 cpu free of the 148 needed; it has 16 nvidia.com/gpu free of the 24 needed; pod "tune-worker-2" fits no node (too little nvidia.com/gpu on 2 nodes)
	// urgent: Scheduled: 4 pods in topology.kubernetes.io/rack=r1, after evicting 3 pods
	//   evict train-worker-0 from node-0
	//   evict train-worker-1 from node-1
	//   evict train-worker-2 from node-2
	//   bind urgent-worker-0 to node-0
	//   bind urgent-worker-1 to node-1
	//   bind urgent-worker-2 to node-2
	//   bind urgent-launcher to node-0
}
