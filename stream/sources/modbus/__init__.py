"""Poll monitors over Modbus."""
