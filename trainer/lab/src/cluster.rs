//! The processes that `mpirun` or `srun` started.

use std::sync::Arc;

use saccade_learn::Communicator;
use saccade_support::InputError;

/// How Open MPI's `mpirun`, Slurm's `srun` and MPICH's launchers say how many processes they started.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMI_SIZE"];

pub(crate) fn is_launched() -> bool {
    let size = SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
    size.is_some_and(|size| size > 1)
}

/// The default is one process by itself.
#[derive(Clone, Default)]
pub(crate) struct Cluster {
    pub(crate) communicator: Option<Arc<dyn Communicator>>,
}

impl Cluster {
    /// Runs `work` in every process that was launched with this one, if any were.
    pub(crate) fn together<T>(work: impl FnOnce(&Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        if is_launched() { launched(work) } else { work(&Self::default()) }
    }

    /// Whether this is rank 0, which alone writes files and messages.
    pub(crate) fn is_first(&self) -> bool {
        self.communicator.as_ref().is_none_or(|communicator| communicator.rank() == 0)
    }

    pub(crate) fn size(&self) -> usize {
        self.communicator.as_ref().map_or(1, |communicator| communicator.size())
    }

    /// Every rank's `value`, in order of rank.
    pub(crate) fn all_gather(&self, value: u64) -> Vec<u64> {
        let Some(communicator) = &self.communicator else { return vec![value] };
        let read = |bytes: Vec<u8>| u64::from_le_bytes(bytes.try_into().expect("all run the same program"));
        communicator.all_gather(&value.to_le_bytes()).into_iter().map(read).collect()
    }

    /// Whether `flag` is set on any rank.
    pub(crate) fn any(&self, flag: bool) -> bool {
        self.all_gather(flag.into()).contains(&1)
    }
}

#[cfg(not(feature = "mpi"))]
fn launched<T>(_: impl FnOnce(&Cluster) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let cause = "was built without MPI, so each rank would train by itself";
    Err(InputError::new("saccade-lab", cause, "build it with `scripts/setup --mpi`").into())
}

#[cfg(feature = "mpi")]
fn launched<T>(work: impl FnOnce(&Cluster) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("it is only started once");
    // Finalising waits for the other ranks. One that fails must simply exit, and the launcher then ends them all.
    let universe = std::mem::ManuallyDrop::new(universe);
    if world::World.size() == 1 {
        let remedy = "start it with this MPI's own mpirun, or with `srun --mpi=pmix`";
        return Err(InputError::new("MPI", "does not see the other processes that were launched", remedy).into());
    }
    let done = work(&Cluster { communicator: Some(Arc::new(world::World)) })?;
    drop(std::mem::ManuallyDrop::into_inner(universe));
    Ok(done)
}

#[cfg(feature = "mpi")]
mod world {
    use mpi::collective::SystemOperation;
    use mpi::datatype::PartitionMut;
    use mpi::topology::SimpleCommunicator;
    use mpi::traits::{Communicator as _, CommunicatorCollectives};
    use saccade_learn::Communicator;

    pub(super) struct World;

    impl Communicator for World {
        fn rank(&self) -> usize {
            SimpleCommunicator::world().rank() as usize
        }

        fn size(&self) -> usize {
            SimpleCommunicator::world().size() as usize
        }

        fn all_reduce(&self, values: &mut [f32]) {
            let own = values.to_vec();
            SimpleCommunicator::world().all_reduce_into(&own[..], values, SystemOperation::sum());
        }

        fn all_gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
            let count = |len: usize| i32::try_from(len).expect("MPI's messages stay under 2 GiB");
            let (world, mut lens) = (SimpleCommunicator::world(), vec![0; self.size()]);
            world.all_gather_into(&count(message.len()), &mut lens[..]);
            let mut total = 0;
            let mut place = |&len: &i32| {
                total += len as usize;
                total - len as usize..total
            };
            let places: Vec<_> = lens.iter().map(&mut place).collect();
            let starts: Vec<i32> = places.iter().map(|place| count(place.start)).collect();
            let mut all = vec![0_u8; total];
            world.all_gather_varcount_into(message, &mut PartitionMut::new(&mut all[..], lens, starts));
            places.into_iter().map(|place| all[place].to_vec()).collect()
        }
    }
}
