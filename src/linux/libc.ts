// The constants and layouts in this folder are the same on x64 and arm64, with glibc and with musl.
import koffi from "koffi";

type Bytes = Uint8Array;

/** `struct sock_fprog`. */
interface FilterProgram {
  readonly count: number;
  readonly instructions: Bytes;
}

/** Each call returns -1 on failure, and `errno()` then says why. */
interface Libc {
  socket(domain: number, type: number, protocol: number): number;
  bind(fd: number, address: Bytes, length: number): number;
  connect(fd: number, address: Bytes, length: number): number;
  getsockname(fd: number, address: Bytes, length: Uint32Array): number;
  shutdown(fd: number, how: number): number;
  ioctl(fd: number, request: number, value: Int32Array): number;
  /** `message` is a `struct msghdr`. */
  recvmsg(fd: number, message: BigUint64Array, flags: number): number;
  close(fd: number): number;
  setsockopt(fd: number, level: number, name: number, value: Bytes, length: number): number;
  setsockoptProgram(fd: number, level: number, name: number, value: FilterProgram, length: number): number;
  getsockopt(fd: number, level: number, name: number, value: Bytes, length: Uint32Array): number;
  send(fd: number, data: Bytes, length: number, flags: number): number;
  sendto(fd: number, data: Bytes, length: number, flags: number, to: Bytes, toLength: number): number;
  recv(fd: number, data: Bytes, length: number, flags: number): number;
  recvfrom(fd: number, data: Bytes, length: number, flags: number, from: Bytes, fromLength: Uint32Array): number;
  read(fd: number, data: Bytes, length: number): number;
  timerfdCreate(clock: number, flags: number): number;
  timerfdSettime(fd: number, flags: number, setting: Uint32Array, old: null): number;
  capget(header: Uint32Array, sets: Uint32Array): number;
}

// The process's own symbols: whichever C library Node was linked with, under whatever file name.
const self = koffi.load(null);
const filterProgram = koffi.struct({ count: "uint16_t", instructions: "void *" });

export const FILTER_PROGRAM_BYTES: number = koffi.sizeof(filterProgram);

// Buffers pass as `void *`, which koffi hands over without copying.
export const libc: Libc = {
  socket: self.func("int socket(int, int, int)"),
  bind: self.func("int bind(int, void *, uint32_t)"),
  connect: self.func("int connect(int, void *, uint32_t)"),
  getsockname: self.func("int getsockname(int, void *, void *)"),
  shutdown: self.func("int shutdown(int, int)"),
  ioctl: self.func("int ioctl(int, unsigned long, void *)"),
  recvmsg: self.func("long recvmsg(int, void *, int)"),
  close: self.func("int close(int)"),
  setsockopt: self.func("int setsockopt(int, int, int, void *, uint32_t)"),
  setsockoptProgram: self.func("setsockopt", "int", ["int", "int", "int", koffi.pointer(filterProgram), "uint32_t"]),
  getsockopt: self.func("int getsockopt(int, int, int, void *, void *)"),
  send: self.func("long send(int, void *, size_t, int)"),
  sendto: self.func("long sendto(int, void *, size_t, int, void *, uint32_t)"),
  recv: self.func("long recv(int, void *, size_t, int)"),
  recvfrom: self.func("long recvfrom(int, void *, size_t, int, void *, void *)"),
  read: self.func("long read(int, void *, size_t)"),
  timerfdCreate: self.func("int timerfd_create(int, int)"),
  timerfdSettime: self.func("int timerfd_settime(int, int, void *, void *)"),
  capget: self.func("int capget(void *, void *)"),
};

export function errno(): number {
  return koffi.errno();
}

/** For a pointer within a structure. The caller keeps `bytes` alive for as long as that is used. */
export function addressOf(bytes: Bytes | BigUint64Array): bigint {
  return koffi.address(bytes);
}
