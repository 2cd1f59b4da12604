/** For the few names and addresses that every frame repeats. Callers must not change what it returns. */
export function remembering<Key, Value>(compute: (key: Key) => Value, most = 256): (key: Key) => Value {
  const known = new Map<Key, Value>();
  return (key) => {
    let value = known.get(key);
    if (value === undefined) {
      if (known.size === most) known.clear();
      value = compute(key);
      known.set(key, value);
    }
    return value;
  };
}
