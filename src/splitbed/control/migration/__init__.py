"""Moving UEs' state between services: the controller's part, the source's and the cell's."""
