kind: Sandbox
metadata:
  name: review-42
spec:
  ttl: 45m
  template:
    spec:
      isolation:
        class: container
      containers:
        - name: main
          imageURI: debian:13
          command: ["sleep", "infinity"]
