"""The work of the nodes, in parts that `pipeline_node` joins in one process."""
