//! Searches for numbers whose MD5 digest starts with zeros, with a function written in OpenCL C.

use lanesql::dataset::ClFunction;
use lanesql::{Result, Session};

/// The first four bytes of the digest of a number's eight little-endian bytes, as in RFC 1321.
const SOURCE: &str = "
constant uint SHIFTS[16] = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};

uint md5_start(const ulong number) {
    const uint block[16] = {number, number >> 32, 0x80, [14] = 64};
    uint a = 0x67452301, b = 0xEFCDAB89, c = 0x98BADCFE, d = 0x10325476;
    #pragma unroll
    for (uint i = 0; i < 64; i++) {
        const uint mixed = i < 16 ? (b & c) | (~b & d) : i < 32 ? (d & b) | (~d & c)
                         : i < 48 ? b ^ c ^ d : c ^ (b | ~d);
        const uint word = i < 16 ? i : i < 32 ? 5 * i + 1 : i < 48 ? 3 * i + 5 : 7 * i;
        const uint sum = a + mixed + SINES[i] + block[word % 16];
        a = d, d = c, c = b;
        b += rotate(sum, SHIFTS[i / 16 * 4 + i % 4]);
    }
    return as_uint(as_uchar4(a + 0x67452301).wzyx);
}";

pub(crate) fn md5_start_on_cpu(number: u64) -> u32 {
    use md5::Digest;
    let digest = md5::Md5::digest(number.to_le_bytes());
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}

pub(crate) fn md5_start() -> Result<ClFunction<u64, u32>> {
    let sines: Vec<_> = (1..=64)
        .map(|i| ((f64::from(i).sin().abs() * 2_f64.powi(32)) as u32).to_string())
        .collect();
    let source = format!("constant uint SINES[64] = {{{}}};{SOURCE}", sines.join(", "));
    ClFunction::new("md5_start", &source, md5_start_on_cpu)
}

/// The numbers below `end` whose digest starts with so many zero bits.
pub(crate) async fn search(session: &Session, end: u64, zeros: u32) -> Result<Vec<u64>> {
    let md5_start = md5_start()?;
    session
        .range(0..end)
        .filter(|number| (md5_start.call(number) >> (32 - zeros)).eq(0))
        .collect()
        .await
}

#[tokio::main]
async fn main() -> Result<()> {
    let session = Session::new();
    let found = search(&session, 500_000, 16).await?;
    println!("{found:?}");

    session.register_function(&md5_start()?)?;
    session.dataset(found).register("found")?;
    session.sql("SELECT value, md5_start(value) FROM found").await?.show().await
}
