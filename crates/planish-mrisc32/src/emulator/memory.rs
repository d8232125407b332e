//! Four gibibytes of zeroes, of which only the pages that are written take room.

const PAGE_BYTES: usize = 1 << 16;

pub struct Memory(Vec<Option<Box<[u8]>>>);

impl Default for Memory {
    fn default() -> Memory {
        Memory(vec![None; 1 << 16])
    }
}

/// The page and the offset there.
#[inline]
fn locate<const N: usize>(address: u32) -> Result<(usize, usize), String> {
    match address as usize {
        address if address.is_multiple_of(N) => Ok((address / PAGE_BYTES, address % PAGE_BYTES)),
        _ => Err(format!("{address:#x} is not aligned for an access of {N} bytes")),
    }
}

impl Memory {
    #[inline]
    pub fn load<const N: usize>(&self, address: u32) -> Result<[u8; N], String> {
        let (page, offset) = locate::<N>(address)?;
        Ok(self.0[page].as_ref().and_then(|page| page[offset..].first_chunk()).copied().unwrap_or([0; N]))
    }

    #[inline]
    pub fn store<const N: usize>(&mut self, address: u32, bytes: [u8; N]) -> Result<(), String> {
        let (page, offset) = locate::<N>(address)?;
        self.0[page].get_or_insert_with(|| vec![0; PAGE_BYTES].into())[offset..][..N].copy_from_slice(&bytes);
        Ok(())
    }

    pub fn read(&self, address: u32, count: u32) -> Vec<u8> {
        (0..count).flat_map(|offset| self.load::<1>(address.wrapping_add(offset))).flatten().collect()
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) {
        // A byte is always aligned.
        bytes.iter().zip(0..).for_each(|(&byte, offset)| _ = self.store(address.wrapping_add(offset), [byte]));
    }
}
