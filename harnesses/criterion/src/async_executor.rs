//! The executors that run an async routine.

use std::future::Future;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};

pub trait AsyncExecutor {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T;
}

/// This executor polls on the calling thread and parks between polls, as the futures crate's does.
pub struct FuturesExecutor;

/// smol and async-std drive their timers and sockets on threads of their own, whoever polls.
pub use {FuturesExecutor as AsyncStdExecutor, FuturesExecutor as SmolExecutor};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl AsyncExecutor for FuturesExecutor {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, waker) =
            (std::pin::pin!(future), Arc::new(Unpark(thread::current())).into());
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => return output,
                Poll::Pending => thread::park(),
            }
        }
    }
}

#[cfg(feature = "async_tokio")]
mod in_tokio {
    use std::future::Future;

    use tokio::runtime::{Handle, Runtime};

    macro_rules! executors {
        ($($executor:ty: $owner:ty),*) => {$(
            impl super::AsyncExecutor for $executor {
                fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
                    <$owner>::block_on(self, future)
                }
            }
        )*};
    }

    executors!(Runtime: Runtime, &Runtime: Runtime, Handle: Handle, &Handle: Handle);
}
