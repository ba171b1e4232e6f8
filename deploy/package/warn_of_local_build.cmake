# Run by CPack on a build that ./run or tests/run made.
message(WARNING "This package has code only for the GPUs of this machine. For one that runs on all, use deploy/release.")
