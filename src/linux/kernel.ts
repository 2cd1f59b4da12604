import { release } from "node:os";

export function isKernelAtLeast(major: number, minor: number): boolean {
  const [first = 0, second = 0] = release().split(".", 2).map(Number);
  return first > major || (first === major && second >= minor);
}
