"""Reading elevation maps, and laying a body's ground on one."""
